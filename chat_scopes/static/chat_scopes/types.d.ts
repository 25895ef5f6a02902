// The names that the modules' JSDoc uses. Only the type checker reads this file.

interface TextPart {
  type: "text";
  text: string;
  /** The whole part, once its message has ended. */
  html?: string;
  /** While it streams: `text.slice(0, upto)` as HTML, one string per top-level block. */
  blocks?: string[];
  upto?: number;
}

/** What a tool part and a job have in common. */
interface Work {
  jobId: string;
  name: string;
  state: string;
  failure: string | null;
  attempts: number;
  input: unknown;
  output: any;
  truncated?: boolean;
  approved?: boolean | null;
}

interface ToolPart extends Work {
  type: "tool";
  toolCallId: string;
}

interface Job extends Work {
  type: string;
  inputTokens: number | null;
  outputTokens: number | null;
  startedAt: number;
}

interface SourcePart {
  type: "source";
  url: string;
  title: string;
  provenance: string;
}

type Part = TextPart | ToolPart | SourcePart;

interface Message {
  id: number;
  role: "user" | "assistant";
  status: string;
  parts: Part[];
  createdAt: number;
  workflowId: string | null;
  clientId: string | null;
  position: number;
  versions: number[];
  error: Problem | null;
  scheduled: boolean;
  /** Ours: longer parts that were already on screen when an older snapshot came. */
  ahead?: Part[];
}

interface Problem {
  status?: string;
  message: string;
  retryAt?: number | null;
  workflowId?: string | null;
}

interface Patch {
  start: number;
  keep: number;
  blocks: string[];
  upto: number;
}

/** A prompt that the transcript does not hold yet. */
interface Outgoing {
  clientId: string;
  content: string;
  fate: "waiting" | "sending" | "unknown" | "stored" | "unsent";
  problem?: Problem;
}

/** A server frame, or one of the client's own actions in the same flat form. */
type Action = { type: string } & Record<string, any>;

type Ending = "signedOut" | "denied" | "deleted";

interface SocketHandlers {
  prepare(): Promise<void>;
  opened(): void;
  frame(frame: Action): void;
  dropped(): void;
  ended(why: Ending): void;
}

interface State {
  conversationId: string | null;
  title: string | null;
  loaded: boolean;
  /** By position, without gaps. */
  messages: Message[];
  /** News of messages above those loaded, which outranks a page that is on its way. */
  early: Message[];
  /** A replay gathers here, so that the transcript stays visible until it is whole. */
  replay: Message[];
  /** Counts replays. A page asked for before the last one is void. */
  epoch: number;
  before: string | null;
  turn: string | null;
  outbox: Outgoing[];
  /** A request that changes the conversation is under way. */
  acting: boolean;
  offline: boolean;
  notice: Problem | null;
  ended: Ending | null;
}

interface Login {
  user: string;
  csrfToken: string;
  maxMessageCharacters: number;
  kinds: { kind: string; label: string }[];
}

interface Scope {
  id: string | number;
  title: string;
  subtitle: string | null;
  description: string | null;
  status: string | null;
}

interface Task {
  id: string;
  conversationId: string;
  prompt: string;
  timeZone: string;
  cron: string | null;
  runAt: number | null;
  schedule: string;
  nextRuns: number[];
  paused: boolean;
  pauseReason: string | null;
}

/** Where to go. A `conversationId` of null asks for a new chat. */
interface Route {
  kind?: string | null;
  scopeId?: string | null;
  conversationId?: string | null;
  taskId?: string;
}

/** A route that the server has confirmed. */
interface Place {
  kind: string;
  scope: Scope;
  conversationId: string | null;
  task?: Task;
}

/** The message at the top of the view, and how far above the view it starts. */
interface Anchor {
  position: number;
  offset: number;
}

interface Memory {
  draft: string;
  outbox: Outgoing[];
  /** Null while the view follows the latest text. */
  anchor: Anchor | null;
}

interface Settings {
  base: string;
  socket: string;
  login: string;
  page: boolean;
  emit(name: string, detail: object): void;
}

/** What every view may use. `signal` ends with the view. */
interface Context extends Settings {
  api: ReturnType<typeof import("./network/api.js").createApi>;
  dialog: ReturnType<typeof import("./views/controls.js").createDialog>;
  signal: AbortSignal;
  announce(text: string): void;
  go(route: Route): void;
}

type Conversation = ReturnType<typeof import("./conversation/conversation.js").openConversation>;
type Child = Node | string | false | null | undefined | 0;
