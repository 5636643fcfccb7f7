//! Conversion between the types of a file format and the library's own, so that either can change without the other.

/// The form in which a file holds a `T`.
pub(super) trait Stored<T> {
    fn load(self) -> T;
    fn store(value: &T) -> Self;
}

macro_rules! stored_as_is {
    ($($plain:ty),+) => {$(
        impl Stored<$plain> for $plain {
            fn load(self) -> Self {
                self
            }

            fn store(value: &Self) -> Self {
                value.clone()
            }
        }
    )+};
}

stored_as_is!(bool, u32, u64, usize, f32, String, [u32; 2]);

/// JSON has no infinities, so the least double stands for the log of 0.
impl Stored<f64> for f64 {
    fn load(self) -> Self {
        if self == f64::MIN { f64::NEG_INFINITY } else { self }
    }
    fn store(value: &Self) -> Self {
        value.clamp(f64::MIN, f64::MAX)
    }
}

impl<T, S: Stored<T>> Stored<Vec<T>> for Vec<S> {
    fn load(self) -> Vec<T> {
        self.into_iter().map(S::load).collect()
    }

    fn store(values: &Vec<T>) -> Self {
        values.iter().map(S::store).collect()
    }
}

impl<T, S: Stored<T>> Stored<Option<T>> for Option<S> {
    fn load(self) -> Option<T> {
        self.map(S::load)
    }

    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(S::store)
    }
}

impl<A: Stored<A>, B: Stored<B>> Stored<(A, B)> for (A, B) {
    fn load(self) -> Self {
        self
    }

    fn store((first, second): &Self) -> Self {
        (A::store(first), B::store(second))
    }
}

/// Declares structs of a format that convert field by field. If the library's struct
/// changes, this stops compiling, and the conversion must be written out.
macro_rules! stored_struct {
    ($($(#[$derive:meta])* $scope:vis struct $name:ident for $own:path {
        $($(#[$rule:meta])* $field:ident: $stored:ty,)+
    })+) => {$(
        #[derive(Serialize, Deserialize)]
        $(#[$derive])*
        $scope struct $name {
            $($(#[$rule])* $field: $stored,)+
        }

        impl Stored<$own> for $name {
            fn load(self) -> $own {
                $own { $($field: self.$field.load(),)+ }
            }

            fn store(value: &$own) -> Self {
                Self { $($field: Stored::store(&value.$field),)+ }
            }
        }
    )+};
}

/// The same for enums, whose variants are written in lower case.
macro_rules! stored_enum {
    ($(enum $name:ident for $own:path { $($variant:ident $(($($field:ident: $stored:ty),+))?),+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        enum $name {
            $($variant $(($($stored),+))?,)+
        }

        impl Stored<$own> for $name {
            fn load(self) -> $own {
                use $own as Own;
                match self {
                    $(Self::$variant $(($($field),+))? => Own::$variant $(($($field.load()),+))?,)+
                }
            }

            fn store(value: &$own) -> Self {
                use $own as Own;
                match value {
                    $(Own::$variant $(($($field),+))? => Self::$variant $(($(Stored::store($field)),+))?,)+
                }
            }
        }
    )+};
}

pub(super) use {stored_enum, stored_struct};
