// The types that the modules' JSDoc uses. Only the type checker reads this file.

// What the server sends. Times are in milliseconds since 1970.

interface Session {
  user: string;
  csrfToken: string;
  maxMessageCharacters: number;
  maxFileBytes: number;
  maxFilesPerMessage: number;
  kinds: Kind[];
  /** False on a site that runs on WSGI alone. */
  sockets: boolean;
}

interface Kind {
  kind: string;
  label: string;
  /** Whether users may attach files. */
  attachments: boolean;
  /** Whether it has `SHARE_WITH`, `HAND_OVER_TO`, and a tool with `APPROVERS`. */
  shareable: boolean;
  handOver: boolean;
  approvers: boolean;
}

/** `id` is the username. */
interface Person {
  id: string;
  name: string;
}

interface Member extends Person {
  role: "owner" | "writer" | "reader";
}

/** Who is in a conversation, and who answers in it. `role` is the user's own. */
interface Team {
  role: Member["role"];
  members: Member[];
  shared: boolean;
  shareable: boolean;
  agentPaused: boolean;
  /** Who answers while the agent is paused. Null until someone has taken over. */
  takenBy: Person | null;
  /** Whether it waits for a person, and the user may be that person. */
  canTake: boolean;
  handOver: HandOver | null;
}

/** A request that a person take over. */
interface HandOver {
  requestedBy: Person;
  requestedAt: number;
  reason: string;
}

/** A call that waits for the user as an approver. */
interface ApprovalRequest {
  conversationId: string;
  kind: string;
  scopeId: string | number;
  scopeTitle: string;
  scopeUrl: string | null;
  requestedBy: Person;
  requestedAt: number;
  /** False if it touches values that the user may not see. The call is then withheld. */
  canDecide: boolean;
  call: ToolPart;
}

interface Model {
  name: string;
  label: string;
}

/** The object that a chat is about. */
interface Scope {
  id: string | number;
  title: string;
  subtitle: string | null;
  description: string | null;
  status: string | null;
  /** Its own page on the host's site. Lists leave it out. */
  url?: string | null;
  /** The prompts that an empty chat suggests. Lists leave them out. */
  starters?: string[];
  /** The models to choose from, the default first. Lists leave them out. */
  models?: Model[];
}

/** A row in a list of conversations. */
interface InboxEntry extends Pick<Team, "canTake" | "handOver"> {
  conversationId: string;
  kind: string;
  scopeId: string | number;
  /** Null for someone who may take it over, and is no member yet. */
  role: Member["role"] | null;
  title: string | null;
  lastUpdated: number;
  scopeTitle: string;
  unread: boolean;
  waiting: boolean;
  /** In a search: the text that was found, and its message. */
  snippet: string | null;
  messageId: number | null;
}

interface Message {
  id: number;
  role: "user" | "assistant";
  status: string;
  parts: Part[];
  createdAt: number;
  /** The id of its turn. */
  workflowId: string | null;
  clientId: string | null;
  /** Its index in the transcript. A frame has null here for a message that has left the transcript. */
  position: number;
  /** The ids of this message and of the alternatives that edits and retries made. */
  versions: number[];
  error: Problem | null;
  /** Why a complete answer is not whole. */
  cutShort: string | null;
  /** Whether it goes on from the answer before it. */
  continues: boolean;
  /** Why a streaming answer has no new text. */
  activity: string | null;
  /** The position of the last message that the model knew only from a summary. */
  summarisedThrough: number | null;
  /** Whether those messages were left out, because no summary could be made. */
  leftOut?: boolean;
  scheduled: boolean;
  /** Who wrote a prompt, whose turn an answer is, and whether that person is the user. */
  author: Person | null;
  actor: Person | null;
  own: boolean;
  /** False for a note, and for a prompt that was skipped. */
  toAgent: boolean;
  /** The page's context that one of the user's own prompts came with. */
  context: object | null;
  /** The name of an answer's model, where there is a choice. */
  model?: string | null;
  /** Whether the answer was stopped only to make way for queued prompts. */
  steered?: boolean;
  feedback?: { rating: string; comment: string } | null;
  /** Added by `joinContinuations`: the last of the answers that are shown as this one. */
  rest?: Message;
  /** Added by the reducer: what to show while `parts` is behind what was on screen before a reconnect. */
  partsOnScreen?: Part[];
}

type Part = TextPart | ToolPart | SourcePart | FilePart;

/** A file that the server has stored. */
interface FileInfo {
  id: string;
  name: string;
  mediaType: string;
  size: number;
  url: string;
  /** Only an image has these. */
  width?: number;
  height?: number;
  thumbnailUrl?: string;
}

interface FilePart extends FileInfo {
  type: "file";
  /** What the model did not get of it. */
  notice?: string;
}

interface TextPart {
  type: "text";
  text: string;
  /** The whole part as HTML, once its message has ended. */
  html?: string;
  /** While it streams: `text.slice(0, upto)` as HTML, one string for each top-level block. */
  blocks?: string[];
  upto?: number;
  /** In a continuation: the text that was cut off and this one, as one. */
  joined?: TextPart;
}

/** A change to a streaming part's `blocks`. */
interface Patch {
  /** The index of the first block that changes. */
  start: number;
  /** How many characters of that block stay. */
  keep: number;
  /** The rest of that block, and then all the blocks after it. */
  blocks: string[];
  upto: number;
}

/** A call of a tool or a model: what a tool part and a job have in common. */
interface Call {
  jobId: string;
  name: string;
  state: string;
  failure: string | null;
  attempts: number;
  input: any;
  output: any;
  truncated?: boolean;
  approved?: boolean | null;
  /** The tool's name for people. */
  label?: string | null;
}

interface ToolPart extends Call {
  type: "tool";
  toolCallId: string;
  /** Whether the model got only a part of the result. */
  shortened?: boolean;
  denialReason?: string;
  /** Whether it is another member's, and so has no input, output or card. */
  withheld?: boolean;
  /** For a call that its author may not decide: whom it waits for, and then who has decided it. */
  approvers?: Person[];
  decidedBy?: Person | null;
  approvalReason?: string;
  /** Then `input` has the question and its options, and `output` is the user's answer. */
  isQuestion?: boolean;
  /** For a call that changes the site's data. Its card shows them. */
  changes?: object[];
  changeState?: "proposed" | "saving" | "saved" | "not_saved" | "undone";
  /** The card: what the host's template made of this call. */
  html?: string | null;
}

/** A row of a conversation's activity. */
interface Job extends Call {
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

/** An error to show, from a frame, a response or a failed answer. */
interface Problem {
  status?: string;
  message: string;
  /** Why a turn failed. */
  reason?: string | null;
  retryAt?: number | null;
  /** Whether the server was not reached, or could not answer. */
  isOutage?: boolean;
  workflowId?: string | null;
}

/** A scheduled prompt. It has either `cron` or `runAt`. */
interface Task {
  id: string;
  conversationId: string;
  prompt: string;
  timeZone: string;
  cron: string | null;
  runAt: number | null;
  /** The schedule in words. */
  schedule: string;
  nextRuns: number[];
  paused: boolean;
  pauseReason: string | null;
  /** Why a run that was due has not started. */
  holdReason: string | null;
  /** Changes with the prompt and the schedule. */
  revision: string;
}

/** A row in the list of all the user's tasks. If its scope is lost, it has only an id. */
interface OwnTask {
  id: string;
  scopeTitle: string | null;
  task: Task | null;
}

interface TaskRun {
  status: string;
  createdAt: number;
}

// An open conversation

type Conversation = ReturnType<typeof import("./conversation/conversation.js").openConversation>;

/** What the user has begun in a conversation, and the server does not have yet. */
interface Work {
  outbox: Outgoing[];
  edits: Edit[];
  /** A stop that was pressed: its turn, and the client ids of the prompts that were in the outbox then. */
  stop: { turn: string; writtenBefore: string[] } | null;
}

/** An earlier prompt that is being edited. */
interface Edit {
  messageId: number;
  position: number;
  content: string;
  files?: FileInfo[];
  /** One id for all attempts, so that sending again after a lost response does not make two edits. */
  clientId: string;
  /** Whether the prompt is a queued one that is being taken back to the composer. It then has no editor. */
  isWithdrawal?: boolean;
  page?: object | null;
}

interface State extends Work {
  /** Null in a new chat, until its first prompt is stored. */
  conversationId: string | null;
  title: string | null;
  /** Whether the first replay has arrived. A new chat needs none. */
  loaded: boolean;
  /** The loaded end of the transcript, in order and without gaps. */
  messages: Message[];
  /** Live updates of messages above the loaded ones, newest first. A page that is on its way may have older copies. */
  unloadedUpdates: Message[];
  /** A replay gathers here until it is complete, so that the old transcript stays on screen meanwhile. */
  replay: Message[];
  /** The number of replays so far. A page that was asked for before the last one is ignored. */
  epoch: number;
  /** The cursor of the page above `messages`, or null if there is none. */
  before: string | null;
  /** The `workflowId` of the running turn. */
  turn: string | null;
  /** Whether a request that changes the conversation is under way, and its result has not come yet. */
  acting: boolean;
  offline: boolean;
  /** The error to show above the composer. */
  notice: Problem | null;
  ended: Ending | null;
  /** As JSON, the page's context that the user has removed from the composer. Prompts go without it. */
  droppedPage: string | null;
  /** Null until it is loaded, and in a kind that has no team. */
  team: Team | null;
  models: Model[];
  /** The name of the model for the next prompt or retry. Null leaves that to the server. */
  model: string | null;
}

/** A prompt that the transcript does not hold yet. */
interface Outgoing {
  clientId: string;
  content: string;
  /** The page's context when it was written. */
  page?: object | null;
  files?: FileInfo[];
  toAgent?: boolean;
  model?: string | null;
  delivery: Delivery;
  /** Why the server refused it. */
  problem?: Problem;
  /** Whether it was an open edit of a prompt that has left the transcript. */
  wasEdit?: boolean;
}

type Delivery =
  | "waiting" // Not sent yet, for want of a connection.
  | "sending" // Sent, and not acknowledged yet.
  | "unknown" // Its socket closed before it was acknowledged, so we have to ask the server.
  | "stored" // The server says that it has it. The next replay brings it.
  | "unsent"; // The server refused it or never got it. The user decides what happens to it.

/** A server frame, or one of the client's own actions in the same flat form. */
type Action = { type: string } & Record<string, any>;

type Listener = (state: State, previous: State, action: Action) => void;

/** Why a conversation can no longer be shown. */
type Ending = "signedOut" | "denied" | "deleted";

/** What is used of a WebSocket, and so all that its stand-in that polls has. */
interface Socket {
  readyState: number;
  onopen: ((event: Event) => void) | null;
  onmessage: ((event: MessageEvent<string>) => void) | null;
  onclose: ((event: CloseEvent) => void) | null;
  send(text: string): void;
  close(): void;
}

interface SocketHandlers {
  /** Runs before each attempt to connect. If it rejects, the attempt has failed. */
  beforeOpen(): Promise<void>;
  /** Runs when the server refuses the socket's login. Unless it rejects, one more socket is tried. */
  checkLogin(): Promise<void>;
  onOpen(): void;
  onFrame(frame: Action): void;
  /** The socket was lost or could not be opened. Another attempt will follow. */
  onDrop(): void;
  /** The server closed the socket for good. */
  onEnd(why: Ending): void;
}

// Navigation

/** Where to go. */
interface Route {
  kind?: string | null;
  scopeId?: string | null;
  /** Null asks for a new chat. Left out, it asks for the one last shown, or else the latest. */
  conversationId?: string | null;
  /** The message to scroll to. */
  messageId?: number | null;
  taskId?: string;
  /** Without a scope, a route leads to the scope picker if this is set, and else to the inbox with its search. */
  picksScope?: boolean;
  search?: string;
}

/** A route that the server has confirmed. */
interface Place {
  kind: string;
  scope: Scope;
  conversationId: string | null;
  messageId?: number | null;
  task?: Task;
  /** As it was when the route was confirmed, and without its members. */
  team: Team | null;
}

/** Whose memory it is, and of which conversation. */
interface Subject {
  user: string;
  base: string;
  kind: string;
  scopeId: string;
  conversationId: string | null;
}

/** What the tab keeps of a conversation. */
interface Memory extends Subject, Work {
  draft: string;
  /** Whether the draft is a note to the other members. */
  isNote?: boolean;
  /** The files that are attached to the draft. */
  files: FileInfo[];
  /** The draft's own context, if it was taken back or waits for its files. Otherwise it gets the page's. */
  page: object | null;
  /** What is half typed in other fields than the composer, by a key for each. */
  typed: Record<string, string>;
  /** Null while the view follows the latest text. */
  anchor: Anchor | null;
}

/** A scroll position: the message at the top of the view, and how many pixels above the view it starts. */
interface Anchor {
  position: number;
  offset: number;
}

// Views

/** What the element gives the app. */
interface Settings {
  /** The path at which the host includes `chat_scopes.urls`. */
  base: string;
  socketPath: string;
  loginUrl: string;
  /** The address of the host's stylesheet for cards, or "". */
  cardStylesheet: string;
  isFullPage: boolean;
  /** Dispatch the DOM event `scoped-chat:<name>`. Returns false if a listener cancelled it. */
  emit(name: string, detail: object): boolean;
  /** A copy of the element's `context` as it is now. */
  pageContext(report?: (error: unknown) => void): object | null;
  /** Say what the element's methods do on the view that shows, or with null that a view is loading. */
  setControls(controls: Controls | null): void;
}

/** What the element's methods do. A view leaves out those that make no sense on it. */
interface Controls {
  send?(content: string, page: object | null): boolean;
  setDraft?(text: string): void;
  showContext?(): void;
  focus?(): void;
  stop?(): void;
  newChat?(): void;
}

/** What every view may use. */
interface Context extends Settings {
  api: ReturnType<typeof import("./network/api.js").createApi>;
  dialog: ReturnType<typeof import("./views/dialog.js").createDialog>;
  lists: ReturnType<typeof import("./list-updates.js").createListUpdates>;
  /** Aborts when the view leaves the screen. */
  signal: AbortSignal;
  /** Have screen readers say something. */
  announce(text: string): void;
  go(route: Route): void;
  /** Open a conversation out of sight, until it has nothing left to send. Null once the element has stopped. */
  reopen(memory: Memory): Conversation | null;
}

/** A prompt that is being written, in the composer or in an editor, as its attachments see it. */
interface Draft {
  /** Tells it from the conversation's other drafts. An edit's is its client id. */
  key: string;
  files(): FileInfo[];
  setFiles(files: FileInfo[]): void;
  /** Called once it has all its files, which may be after the user has opened another chat. */
  send(): unknown;
  /** Called when its files or uploads have changed. */
  onChange?(): void;
}

/** What shows one part of an answer. It has no `update` if it never changes. */
interface PartView {
  element: Element;
  update?(part: any): unknown;
}

type AddToDraft = (prompt: Pick<Outgoing, "content" | "files" | "toAgent" | "page">) => void;

/** Adds controls that only some hosts have to an open conversation. Returns the function that draws them. */
type AddOn = (
  context: Context,
  conversation: Conversation,
  chat: { composer: HTMLElement; headerPlace: HTMLElement; scheduleDraw(): void },
) => (state: State) => void;

/** A child of an element. Falsy ones are skipped, so that `condition && node` works. */
type Child = Node | string | false | null | undefined;
