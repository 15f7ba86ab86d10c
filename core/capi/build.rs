fn main() {
    // The soname's number changes only if the compatibility promise is broken. `nodelete` makes
    // `dlclose` safe, since plugins and the log keep pointers into the library.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librsm.so.1,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
