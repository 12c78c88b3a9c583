"""What is done to pixels before a learner sees them."""
