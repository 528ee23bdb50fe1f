"""The predictive tuner of the outer loop's gains."""
