export type { Context, Failed, Failure, Receipt, State } from "./context.ts";
export { Encoded, float } from "./encoded.ts";
export { HandlerError, type HandlerErrorOptions, PermanentError } from "./errors.ts";
export type { BatchHandler, BatchItem, BatchRoute, Feature, Handler, Route } from "./handlers.ts";
export { handle, handleBatch, requires } from "./handlers.ts";
export { config, type Logger, log } from "./host.ts";
export type { Message } from "./message.ts";
export { raw, type Schema } from "./schema.ts";
