"""Tracking a long movie in overlapping time windows, on one machine or on a Dask cluster."""
