"""Results files. Nothing outside this package imports h5py."""
