//! Tables in and out, through the Arrow stream interface.

use std::ffi::CStr;
use std::path::PathBuf;

use arrow_array::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use manydags::Frame;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::job::{InputError, raised};

const STREAM: &CStr = c"arrow_array_stream";

pub enum Rows {
    Files(Vec<PathBuf>),
    Frame(Frame),
}

impl FromPyObject<'_, '_> for Rows {
    type Error = PyErr;

    fn extract(rows: Borrowed<PyAny>) -> PyResult<Self> {
        if rows.is_instance_of::<PyList>() {
            return rows.extract().map(Self::Files);
        }
        let capsule = rows.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
        // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a stream that its consumer may move out.
        let stream =
            unsafe { ArrowArrayStreamReader::from_raw(capsule.pointer_checked(Some(STREAM))?.as_ptr().cast()) };
        Frame::from_arrow(stream.map_err(|error| InputError::new_err(error.to_string()))?)
            .map(Self::Frame)
            .map_err(raised)
    }
}

#[pyclass(frozen)]
pub struct Stream(pub Frame);

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface leaves a producer free to keep its own schema.
        drop(requested_schema);
        PyCapsule::new(py, FFI_ArrowArrayStream::new(Box::new(self.0.to_arrow())), Some(STREAM.into()))
    }
}
