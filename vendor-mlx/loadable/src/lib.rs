//! The vendor-mlx plugin as a loadable library.
