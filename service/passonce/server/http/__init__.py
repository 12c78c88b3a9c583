"""HTTP/1.1 on the event loop. httptools parses it; whole requests go to the app, and whole replies come back."""
