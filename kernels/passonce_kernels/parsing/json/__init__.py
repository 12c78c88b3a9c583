"""JSON examples."""
