"""From a logged step test to a process model. Only fitting and evaluating import this."""
