//! InfiniBand management datagrams as checked, typed byte views.
