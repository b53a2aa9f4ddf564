"""The classifier: which state, fault or grade is this?

options, model              the public class
labels, preparation         from the user's table to `examples`
seen                        which rows were learned from
discovery/                  labels for history that has none
costs                       when some mistakes cost more than others
fitting                     tests each method, and fits the best
over_time/                  the engine for rows in time order: a hidden Markov model
samples                     the engine for independent samples
ensemble/                   classifiers of single rows, which both engines use
outputs                     from class probabilities to output rows
evaluation, verdict         the figures of a test, and what they mean
summary, report             the same as text, and as a page
"""
