"""Installs paratok in a virtual environment of its own, then runs the tests. Arguments go to pytest."""

import os
import sys

from environment import install, run

install("test")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # or one process's idle threads would spin on the other's core
run("-m", "pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[1:])
