"""``canonbot crawl``, and its spider for any one site. It requests nothing on another."""
