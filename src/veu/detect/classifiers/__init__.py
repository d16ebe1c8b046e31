"""Classifiers of single values: the shipped n-gram detector, and the digram paper's forest and network."""

from veu.detect.classifiers.detector import Detector, load
from veu.detect.classifiers.training import Method, train

__all__ = ["Detector", "Method", "load", "train"]
