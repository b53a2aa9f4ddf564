"""Controllers: how far should the valve move?"""
