"""Model files and saved streams.

codec        objects to plain data and back, by their stored forms
migrations   plain data of an earlier release to today's
archive      plain data to the bytes of a file and back
"""
