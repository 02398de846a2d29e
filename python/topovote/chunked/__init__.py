"""The votes on Dask and zarr arrays. This package builds graphs; Dask schedules them."""

import copyreg
from importlib.util import find_spec

from topovote._core.fusion import Product

if not (find_spec("dask") and find_spec("zarr")):
    raise ImportError("chunked arrays need Dask and zarr: pip install 'topovote[dask]'")

# Products are compared by identity, and pybind11 would unpickle a copy on each worker.
copyreg.pickle(Product, lambda product: (getattr, (Product, product.name)))  # type: ignore[attr-defined]
