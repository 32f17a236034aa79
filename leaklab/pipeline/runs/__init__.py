"""The folders that jobs and sweeps write."""
