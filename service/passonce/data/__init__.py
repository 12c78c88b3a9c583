"""Examples in arrays, and what gives them columns, classes and units. Knows no format and no learner."""
