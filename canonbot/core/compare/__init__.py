"""Comparing the blocks of two pages.

Two pages are the same only if every difference is noise, an echo of the page's own address, or a
script that their tie excuses. Similarity alone never makes them the same.
"""
