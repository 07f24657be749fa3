//! Serialises devices and dtypes as their display strings, so that a config file can hold them.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{DType, Device};

macro_rules! as_strings {
    ($($setting:ty),*) => {$(
        impl Serialize for $setting {
            fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $setting {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

as_strings!(Device, DType);
