"""From checks to findings, a verdict and the files of a report. It runs on the controller."""
