"""An equation sensor in the forms that a control system or a spreadsheet takes.

`block` is the sensor in engineering units, and `vectors` are rows to test a copy of it with.
`writing` writes them as `structured_text`, as a `workbook`, or as tables.
"""
