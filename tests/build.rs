fn main() {
    // The list of test modules comes from this folder, so a new file must cause a rebuild.
    println!("cargo::rerun-if-changed=it");
}
