"""Run each command from source to destination, connecting `veu.io` to the other packages."""
