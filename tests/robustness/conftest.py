import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # The child processes import this directory's helpers by name.
