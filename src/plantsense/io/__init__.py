"""The steps by which a file becomes a table, in the order in which `Export` takes them.

text, workbook, frames      any source as a `Sheet` of cells (sheets)
header                      names, units and descriptions above the data
timing                      which columns hold times; clocks and dates read them
layout                      wide, long or pairs, by the names and codes in vendors
parsing                     chunks of cells as typed rows, with cells and quality
places, ordering, merging   rows by place, into time order, and together with other files
events                      lists of events, which share the first three steps
"""
