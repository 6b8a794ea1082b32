// What is known of nodejs24.x, on Amazon Linux 2023.

export const LAMBDA_NODE = 24;
/** `process.versions.modules` there. */
export const LAMBDA_ABI = 137;
/** The minor version of its glibc. */
export const LAMBDA_GLIBC = 34;

/** Node has these on, and Lambda starts it with them off. */
const MODULE_FEATURES = ['experimental-require-module', 'experimental-detect-module'];

export const LAMBDA_FLAGS = MODULE_FEATURES.map((feature) => `--no-${feature}`);
/** Packages expect them, so the job's own process has them on again. */
export const JOB_FLAGS = MODULE_FEATURES.map((feature) => `--${feature}`);
