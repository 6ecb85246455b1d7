"""Converts manifests between the Machine API and the Cluster API. It is pure.

With `sources/views` and `publishing`, it is all that knows the Cluster API's version.
"""
