"""What a setting switches on. Each has a hook of its own, and the core imports none of them."""
