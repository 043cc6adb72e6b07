//! The container of every saved model: one safetensors file, with JSON in its metadata.

mod checksum;
mod content;
pub mod halves;
mod reader;
mod writer;

use bytemuck::Pod;
use safetensors::Dtype;

pub use reader::{MappedFloats, TensorFile};
pub use writer::ModelWriter;

pub const FORMAT_VERSION: u64 = 3;
const METADATA_KEY: &str = "lexigam";

/// A number type that a model file can hold.
pub trait Element: Pod + Send {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {
        $(impl Element for $type { const DTYPE: Dtype = Dtype::$dtype; })*
    };
}
elements!(u8 => U8, u32 => U32, u64 => U64, f32 => F32, f64 => F64);
