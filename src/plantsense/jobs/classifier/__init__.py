"""Classifiers: which state, fault or grade is this?"""
