import os

# Test workers share the cores, and OpenMP threads that spin while they wait would starve them.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
