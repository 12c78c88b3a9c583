"""All that imports numba. Only a process that has to compile something loads it."""
