/// Defines a struct for each method, with its codec, and the enum of them all.
///
/// The types in square brackets are reserved arguments, before or after the others: they are
/// skipped when read, and written as zero or empty.
macro_rules! methods {
    ($(
        $(#[$doc:meta])*
        $class:literal $method:literal $name:literal $type:ident $(<$lifetime:lifetime>)?
        $([$($before:ty),*])? { $($field:ident: $field_type:ty),* } $([$($after:ty),*])?;
    )*) => {
        /// Any method. A `&[u8]` argument is a short string, and is cut at 255 bytes when written.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Method<'a> {
            $($type($type $(<$lifetime>)?),)*
        }

        impl<'a> Method<'a> {
            /// Decodes the payload of a method frame. Only a method that holds a table allocates.
            pub fn parse(payload: &'a [u8]) -> Result<Self, DecodeError> {
                let id = MethodId::of(payload).ok_or(DecodeError::Truncated("a method frame"))?;
                match id {
                    $($type::ID => $type::parse(payload).map(Self::$type),)*
                    MethodId { class, method } => Err(DecodeError::UnknownMethod { class, method }),
                }
            }

            /// Appends a whole method frame.
            pub fn encode(&self, channel: u16, out: &mut Vec<u8>) {
                match self {
                    $(Self::$type(method) => method.encode(channel, out),)*
                }
            }

            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$type(_) => $type::ID,)*
                }
            }

            /// The name in the standard, such as `queue.declare-ok`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$type(_) => $name,)*
                }
            }

            #[cfg(test)]
            pub(crate) fn one_of_each(samples: &mut crate::tests::Samples<'a>) -> Vec<Self> {
                vec![$($type { $($field: crate::tests::Sample::draw(samples),)* }.into(),)*]
            }
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Default, PartialEq, Eq)]
            pub struct $type $(<$lifetime>)? {
                $(pub $field: $field_type,)*
            }

            impl $(<$lifetime>)? $type $(<$lifetime>)? {
                pub const ID: MethodId = MethodId { class: $class, method: $method };

                /// Decodes a payload for which [`MethodId::of`] gave [`Self::ID`].
                #[inline]
                pub fn parse(payload: &$($lifetime)? [u8]) -> Result<Self, DecodeError> {
                    let mut reader = Reader::new($name, payload);
                    let _id = u32::read(&mut reader)?;
                    $($(<$before>::read(&mut reader)?;)*)?
                    let method = Self { $($field: Argument::read(&mut reader)?,)* };
                    $($(<$after>::read(&mut reader)?;)*)?
                    reader.finish().map(|()| method)
                }

                /// Appends a whole method frame.
                #[inline]
                pub fn encode(&self, channel: u16, out: &mut Vec<u8>) {
                    put_frame(FrameKind::Method, channel, out, |out| {
                        let writer = &mut Writer::new(out);
                        (u32::from(Self::ID.class) << 16 | u32::from(Self::ID.method)).write(writer);
                        $($(<$before>::default().write(writer);)*)?
                        $(self.$field.write(writer);)*
                        $($(<$after>::default().write(writer);)*)?
                    });
                }
            }

            impl<'a> From<$type $(<$lifetime>)?> for Method<'a> {
                fn from(method: $type $(<$lifetime>)?) -> Self {
                    Self::$type(method)
                }
            }
        )*
    };
}

pub(super) use methods;
