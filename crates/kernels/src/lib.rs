//! Plans ROCm testing for a repository of Hugging Face kernels.
