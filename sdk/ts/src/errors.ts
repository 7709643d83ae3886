export interface HandlerErrorOptions {
  /** A name for the failure that a hook or a caller can test. */
  code?: string | undefined;
  /** Trying again cannot help, so the message fails for good. */
  permanent?: boolean | undefined;
  /** The wait before the retry, in milliseconds, in place of the transport's. */
  retryAfter?: number | undefined;
  cause?: unknown;
}

/**
 * A failure that says more than its message. The host's refusals are thrown as these.
 * One still counts as the `cause` of another error.
 */
export class HandlerError extends Error {
  override name = "HandlerError";
  readonly code: string | undefined;
  readonly permanent: boolean;
  readonly retryAfter: number | undefined;

  constructor(message: string, options: HandlerErrorOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.permanent = options.permanent ?? false;
    this.retryAfter = options.retryAfter;
  }
}

/** A failure that is not retried. */
export class PermanentError extends HandlerError {
  override name = "PermanentError";

  constructor(message: string, options: Pick<HandlerErrorOptions, "code" | "cause"> = {}) {
    super(message, { ...options, permanent: true });
  }
}
