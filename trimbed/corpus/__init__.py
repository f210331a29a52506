"""Reading text, counting its tokens, and holding some of it out."""
