"""Files in, clean tables out. A file passes once through these stages, in this order.

stage           modules                         result
1 bytes         decoding                        blocks of UTF-8
2 cells         sources, which calls            a `Sheet`
                delimited, workbook or frames
3 layout        header, body                    a `Body`: the header, and a sample of the rows
                time_columns, layout            a `Layout`: what each column is for
4 times         time_formats                    a `TimeFormat` for each time column
5 parsing       reported, parsing               `Rows`, from the only pass over the body
6 clean table   keys, series                    the rows of each tag or sample point
                columns, ordering               tags of one type and unit, in time order
                merging                         one table from several files

Stages 3 and 4 decide from the sample alone. `export` takes one file through the stages, and
`notes` words the account of it. `reading` is the entry point, with `streaming` for batches and
`events` for lists of events. The stages share `cells`, `dates`, `quality` and `vendors`, which say
how values, dates, quality codes and column names are written. import-linter holds this order.
`writing` and `converting` write tables, and `metadata` keeps their units in a Parquet file.
"""
