"""Soft sensors: what would the lab say right now?"""
