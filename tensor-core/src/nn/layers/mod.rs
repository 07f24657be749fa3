//! The layers. Each holds its parameters and makes one call to a typed op.

mod adaptive_pool;
mod attention;
mod batch_norm;
mod conv;
mod conv_transpose;
mod defaults;
mod dense;
mod embedding_bag;
mod group_norm;
mod instance_norm;
mod norm;
mod pool;
mod prelu;
mod recurrent;
mod resize;
mod rotary;
mod transformer;

pub use self::{
    adaptive_pool::{
        AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d, AdaptiveMaxPool1d, AdaptiveMaxPool2d,
        AdaptiveMaxPool3d,
    },
    attention::MultiheadAttention,
    batch_norm::{BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d},
    conv::{Conv, Conv1d, Conv2d, Conv3d, ConvAxes},
    conv_transpose::{ConvTranspose, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d, ConvTransposeAxes},
    dense::{Dropout, Embedding, Linear},
    embedding_bag::EmbeddingBag,
    group_norm::GroupNorm,
    instance_norm::{InstanceNorm, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d},
    norm::{LayerNorm, NormalizedShape, RmsNorm},
    pool::{AvgPool1d, AvgPool2d, AvgPool3d, MaxPool1d, MaxPool2d, MaxPool3d},
    prelu::PRelu,
    recurrent::{BiGru, BiLstm, BiRnn, Gru, Lstm, Rnn},
    resize::{PixelShuffle, PixelUnshuffle, Upsample},
    rotary::RotaryEmbedding,
    transformer::{
        AttentionMasks, Transformer, TransformerDecoder, TransformerDecoderLayer, TransformerEncoder,
        TransformerEncoderLayer,
    },
};
