"""The routes. /learn and /predict are called directly, and FastAPI serves the others."""
