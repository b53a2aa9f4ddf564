"""Monitors: is something wrong, and where?"""
