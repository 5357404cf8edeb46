"""Finds, patches and restores mcode's bundle. Never prints, and knows no command line."""
