"""The commands and their rendering."""

import atexit
import gc
import os

# These halve the time that a command takes to start and to end, and must come before the libraries are imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are small, and NumPy's idle threads spin
gc.set_threshold(100_000)  # importing makes many objects and no garbage
atexit.register(gc.freeze)  # nothing needs collecting at the exit
