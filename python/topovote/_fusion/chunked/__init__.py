"""The votes on Dask and zarr arrays. This package builds graphs; Dask schedules them."""

from importlib.util import find_spec

if not (find_spec("dask") and find_spec("zarr")):
    raise ImportError("chunked arrays need Dask and zarr: pip install 'topovote[dask]'")
