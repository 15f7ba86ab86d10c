//! The macros that turn a list of bit fields into a view, and a list of numbers into a code type.

use std::fmt;

/// There were fewer bytes than the view needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{layout} needs {needed} bytes, and there are {found}")]
#[non_exhaustive]
pub struct TooShort {
    /// The view's name.
    pub layout: &'static str,
    /// The view's size.
    pub needed: usize,
    /// The bytes offered.
    pub found: usize,
}

/// One field of a view, for code that treats all fields alike.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name of the field's getter.
    pub name: &'static str,
    /// Bits from the start of the view, most significant first.
    pub offset: usize,
    /// The field's size in bits.
    pub width: usize,
    pub(crate) render: fn(&[u8]) -> String,
}

impl Field {
    /// The field as a number; `None` if it is wider than 128 bits or `view` is too short.
    #[inline]
    pub fn number(&self, view: &[u8]) -> Option<u128> {
        (self.width <= 128 && self.fits(view)).then(|| read_bits(view, self.offset, self.width))
    }

    /// The field as people read it; `None` if `view` is too short.
    pub fn text(&self, view: &[u8]) -> Option<String> {
        self.fits(view).then(|| (self.render)(view))
    }

    #[inline]
    fn fits(&self, view: &[u8]) -> bool {
        self.offset.saturating_add(self.width) <= view.len() * 8
    }
}

/// What a field can hold. Callers keep `offset + width` within `bytes`.
pub(crate) trait Value: Sized {
    fn load(bytes: &[u8], offset: usize, width: usize) -> Self;
    fn store(self, bytes: &mut [u8], offset: usize, width: usize);
}

#[inline(always)]
fn read_bits(bytes: &[u8], offset: usize, width: usize) -> u128 {
    let end = (offset + width).div_ceil(8);
    let word = big_endian(&bytes[offset / 8..end]);
    (word >> (end * 8 - offset - width)) & low_bits(width)
}

#[inline(always)]
fn write_bits(bytes: &mut [u8], offset: usize, width: usize, value: u128) {
    let end = (offset + width).div_ceil(8);
    let span = &mut bytes[offset / 8..end];
    let shift = end * 8 - offset - width;
    let mask = low_bits(width) << shift;
    let word = big_endian(span) & !mask | (value << shift) & mask;
    span.copy_from_slice(&word.to_be_bytes()[16 - span.len()..]);
}

#[inline(always)]
fn big_endian(span: &[u8]) -> u128 {
    span.iter()
        .fold(0, |word, &byte| word << 8 | u128::from(byte))
}

#[inline(always)]
fn low_bits(width: usize) -> u128 {
    u128::MAX.unbounded_shr(128 - width as u32)
}

macro_rules! integer_values {
    ($($integer:ty),*) => {$(
        impl Value for $integer {
            #[inline(always)]
            fn load(bytes: &[u8], offset: usize, width: usize) -> Self {
                read_bits(bytes, offset, width) as Self
            }
            #[inline(always)]
            fn store(self, bytes: &mut [u8], offset: usize, width: usize) {
                write_bits(bytes, offset, width, self.into());
            }
        }
    )*};
}
integer_values!(u8, u16, u32, u64, u128);

impl Value for bool {
    #[inline(always)]
    fn load(bytes: &[u8], offset: usize, width: usize) -> Self {
        read_bits(bytes, offset, width) != 0
    }
    #[inline(always)]
    fn store(self, bytes: &mut [u8], offset: usize, width: usize) {
        write_bits(bytes, offset, width, self.into());
    }
}

impl<const N: usize> Value for [u8; N] {
    #[inline(always)]
    fn load(bytes: &[u8], offset: usize, _: usize) -> Self {
        let mut array = [0; N];
        array.copy_from_slice(&bytes[offset / 8..][..N]);
        array
    }
    #[inline(always)]
    fn store(self, bytes: &mut [u8], offset: usize, _: usize) {
        bytes[offset / 8..][..N].copy_from_slice(&self);
    }
}

/// Lets a newtype be a field.
macro_rules! newtype_value {
    ($($name:ident),*) => {$(
        impl $crate::layout::Value for $name {
            #[inline(always)]
            fn load(bytes: &[u8], offset: usize, width: usize) -> Self {
                Self($crate::layout::Value::load(bytes, offset, width))
            }
            #[inline(always)]
            fn store(self, bytes: &mut [u8], offset: usize, width: usize) {
                $crate::layout::Value::store(self.0, bytes, offset, width);
            }
        }
    )*};
}

/// Declares a view. Each field is `name: Type = (byte, bit from the top of that byte, width in bits)`.
macro_rules! layout {
    (
        $(#[$meta:meta])* $name:ident[$size:expr] {
            $($(#[$doc:meta])* $field:ident: $type:ty = ($byte:expr, $bit:expr, $width:expr),)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name([u8; $size]);

        const _: () = { $(assert!(usize::div_ceil($byte * 8 + $bit + $width, 8) <= $size);)* };

        impl $name {
            /// The size on the wire, in bytes.
            pub const SIZE: usize = $size;

            /// Every field, in the order declared.
            pub const FIELDS: &'static [$crate::Field] = &[$($crate::Field {
                name: stringify!($field),
                offset: $byte * 8 + $bit,
                width: $width,
                render: |view| {
                    let value: $type = $crate::layout::Value::load(view, $byte * 8 + $bit, $width);
                    format!("{value:?}")
                },
            }),*];

            /// Copies the view from the start of `bytes`.
            #[inline]
            pub fn read(bytes: &[u8]) -> Result<Self, $crate::TooShort> {
                bytes.first_chunk().map(|bytes| Self(*bytes)).ok_or($crate::TooShort {
                    layout: stringify!($name),
                    needed: $size,
                    found: bytes.len(),
                })
            }

            /// Copies as much as there is; what is missing reads as zero.
            #[inline]
            pub fn read_padded(bytes: &[u8]) -> Self {
                let mut view = Self::default();
                let shared = bytes.len().min($size);
                view.0[..shared].copy_from_slice(&bytes[..shared]);
                view
            }

            /// The bytes as they go on the wire.
            #[inline]
            pub const fn as_bytes(&self) -> &[u8; $size] {
                &self.0
            }

            /// The bytes, for bits that have no setter.
            #[inline]
            pub const fn as_bytes_mut(&mut self) -> &mut [u8; $size] {
                &mut self.0
            }

            pastey::paste! {$(
                #[doc = concat!(stringify!($width), " bits at byte ", stringify!($byte), ".")]
                $(#[$doc])*
                #[inline]
                pub fn $field(&self) -> $type {
                    $crate::layout::Value::load(&self.0, $byte * 8 + $bit, $width)
                }

                #[doc = concat!("Sets [`Self::", stringify!($field), "`], dropping bits that do not fit.")]
                #[inline]
                pub fn [<set_ $field>](&mut self, value: $type) {
                    $crate::layout::Value::store(value, &mut self.0, $byte * 8 + $bit, $width);
                }

                #[doc = concat!("A copy with [`Self::", stringify!($field), "`] set.")]
                #[inline]
                #[must_use]
                pub fn [<with_ $field>](mut self, value: $type) -> Self {
                    self.[<set_ $field>](value);
                    self
                }
            )*}
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self([0; $size])
            }
        }

        impl From<[u8; $size]> for $name {
            #[inline]
            fn from(bytes: [u8; $size]) -> Self {
                Self(bytes)
            }
        }

        impl AsRef<[u8]> for $name {
            #[inline]
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::layout::debug_view(f, stringify!($name), Self::FIELDS, &self.0)
            }
        }

        newtype_value!($name);
    };
}

pub(crate) fn debug_view(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &[Field],
    view: &[u8],
) -> fmt::Result {
    let mut output = f.debug_struct(name);
    for field in fields {
        output.field(field.name, &format_args!("{}", (field.render)(view)));
    }
    output.finish()
}

/// Declares a number whose known values have names.
macro_rules! codes {
    ($(#[$meta:meta])* $name:ident($integer:ty) { $($constant:ident = $value:literal $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $integer);

        impl $name {
            $(#[doc = concat!($text, ".")] pub const $constant: Self = Self($value);)*

            /// Every constant, with its name.
            pub const NAMED: &'static [(&'static str, Self)] = &[$((stringify!($constant), Self::$constant)),*];

            /// The standard's name for the code, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some($text),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => write!(f, "{:#x}", self.0),
                }
            }
        }

        debug_as_display!($name);
        newtype_value!($name);
    };
}

macro_rules! debug_as_display {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}
