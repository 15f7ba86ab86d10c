//! Finding the vendor's libraries, and reading their return codes.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use rsm_plugin::{Error, ErrorKind, Result};
use rsm_wire::Printable;

const VENDOR_FOLDER: &str = "/usr/mellanox/lib";

/// Where the libraries are. An empty path leaves the search to the dynamic linker.
#[derive(Clone)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(chosen: Option<&str>) -> Self {
        let installed = Path::new(VENDOR_FOLDER).is_dir().then_some(VENDOR_FOLDER);
        Self(chosen.or(installed).unwrap_or_default().into())
    }

    /// Loads a library for good, since it may have started threads. Its symbols are global, since
    /// the libraries may not record their need of each other.
    pub(crate) fn load(&self, name: &str) -> Result<ManuallyDrop<Library>> {
        // SAFETY: the vendor's libraries are trusted as the driver is.
        let library = unsafe { Library::open(Some(self.0.join(name)), RTLD_NOW | RTLD_GLOBAL) };
        library
            .map(ManuallyDrop::new)
            .map_err(|cause| unavailable(name, &cause))
    }
}

pub(crate) fn unavailable(name: &str, cause: &libloading::Error) -> Error {
    let message = format!(
        "cannot load Mellanox's {name} ({}); install the VAPI driver package, or name its folder \
         with --plugin-option mlx.directory=FOLDER",
        Printable(&cause.to_string())
    );
    Error::new(ErrorKind::Unavailable, message)
}

/// Declares a library's functions, which all return a code.
macro_rules! functions {
    ($table:ident in $file:literal { $($name:ident($($argument:ty),*);)* }) => {
        #[allow(non_snake_case, reason = "the vendor's names")]
        #[derive(Clone, Copy)]
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) -> i32,)*
        }

        impl $table {
            fn load(folder: &$crate::library::Folder) -> rsm_plugin::Result<Self> {
                let library = folder.load($file)?;
                Ok(Self {$(
                    // SAFETY: the type is the one in the vendor's header, and the library stays.
                    $name: *unsafe { library.get(stringify!($name).as_bytes()) }
                        .map_err(|cause| $crate::library::unavailable($file, &cause))?,
                )*})
            }
        }
    };
}
pub(crate) use functions;

/// A library's failures: the number, its name, its kind and its meaning.
pub(crate) type Codes = &'static [(i32, &'static str, ErrorKind, &'static str)];

pub(crate) fn check(codes: Codes, function: &str, code: i32) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    Err(match codes.iter().find(|known| known.0 == code) {
        Some(&(_, name, kind, meaning)) => {
            Error::new(kind, format!("{function}: {meaning} ({name})"))
        }
        None => Error::other(format!("{function}: unknown error {code}")),
    })
}

/// For failures that leave nothing to be done, such as those of closing.
pub(crate) fn warn_of(result: Result<()>) {
    if let Err(error) = result {
        log::warn!("{error}");
    }
}
