"""Comparing the values of two pages. ``PageDiff`` is the way in.

Two pages are the same only if each difference has one of the four ``reasons``. Similarity alone
never makes them the same.
"""
