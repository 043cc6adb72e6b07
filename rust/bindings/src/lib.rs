//! The Python module and the Polars plugin, in one library so that they share their statics.
//! Everything here converts; the algorithms are in `lexigam-core`.

mod columns;
mod delimited;
mod errors;
mod files;
mod gam;
mod kernels;
mod layers;
mod limits;
mod matching;
mod matrices;
mod plugin;
mod registry;
mod space;
mod text;
mod vectors;
mod waiting;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const NEGATORS: [&str; 22] = lexigam_core::text::NEGATORS;

    #[pymodule_export]
    use crate::delimited::split_csv;
    #[pymodule_export]
    use crate::files::{ModelFile, model_bytes, write_model};
    #[pymodule_export]
    use crate::gam::attribution::{Items, word_shares};
    #[pymodule_export]
    use crate::gam::design::{Design, DesignBuilder, PathFit};
    #[pymodule_export]
    use crate::gam::levels::{SparseRidge, level_keys};
    #[pymodule_export]
    use crate::gam::lexicon::{Lexicon, LexiconDesign, MarkedCorpus, count_among, halved_vectors};
    #[pymodule_export]
    use crate::gam::{bases::Bases, family::Family};
    #[pymodule_export]
    use crate::kernels::{attend, restore_products, to_bytes};
    #[pymodule_export]
    use crate::layers::{Pool, split_into_lists};
    #[pymodule_export]
    use crate::limits::{
        check_text_lengths, check_unpacked_size, claim_memory, release_memory, stated_limits,
    };
    #[pymodule_export]
    use crate::matching::TextIndex;
    #[pymodule_export]
    use crate::matrices::{first_not_finite, neighbours, pairwise, top_k};
    #[pymodule_export]
    use crate::plugin::apply;
    #[pymodule_export]
    use crate::registry::Handle;
    #[pymodule_export]
    use crate::space::{Dataset, Ranker, RowReader, Space, Trainer, read_starspace};
    #[pymodule_export]
    use crate::text::{Corpus, count_ngrams, normalize, plain_texts, without_tags, words_by_token};
    #[pymodule_export]
    use crate::vectors::{Similarity, Vectors, input_table_name};

    #[pyo3::pyfunction]
    fn instruction_set() -> &'static str {
        lexigam_core::simd::name()
    }
}
