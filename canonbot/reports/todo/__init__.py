"""Findings as a to-do list: one task for each finding code and URL pattern.

- Every finding belongs to exactly one task.
- Findings wait on disk. Memory holds a sample of URLs and a bounded number of tasks for each code.
- The same rows give the same tasks.
"""
