// The types of <scoped-chat>, <scoped-chat-launcher> and their events, for a host's TypeScript.

/** What the user is looking at: a JSON object of up to 16 KB, or a function that gives one as each prompt is sent. */
export type PageContext = object | (() => object | null | undefined) | null;

/**
 * What both elements can be asked to do. Calls wait, in order, until the chat has loaded.
 * A promise gives false if the call could not be carried out, as when the user has been signed out.
 */
export interface ChatMethods {
  context: PageContext;
  /**
   * Send a prompt, and leave the draft alone. With no connection, it is held until there is one.
   * @param context For this prompt alone, in place of the element's.
   */
  send(text: string, context?: PageContext): Promise<boolean>;
  /** Replace the composer's text. */
  setDraft(text: string): Promise<boolean>;
  /** Put the keyboard focus in the composer. */
  focus(): void;
  /** Stop the running answer, if there is one. */
  stop(): Promise<boolean>;
  /** Show an empty chat about the same object. */
  newChat(): Promise<boolean>;
}

export type ScopedChatElement = HTMLElement & ChatMethods;

export interface LauncherMethods extends ChatMethods {
  open(): void;
  close(): void;
}

export type ScopedChatLauncherElement = HTMLElement & LauncherMethods;

/** The keys of every event's `detail`. They are undefined where no chat is open, as in the inbox. */
export interface ChatPlace {
  kind?: string;
  /** "-" in a chat about no object. */
  scopeId?: string | number;
  /** Null in a new chat. */
  conversationId?: string | null;
}

export interface ChatEventMap {
  "scoped-chat:conversation-changed": CustomEvent<ChatPlace>;
  /** A card's button with `data-event` was clicked. `data` has its other `data-` attributes. */
  "scoped-chat:card-action": CustomEvent<
    ChatPlace & { action: string; data: Record<string, string>; toolCallId: string; name: string }
  >;
  "scoped-chat:turn-started": CustomEvent<ChatPlace & { workflowId: string }>;
  "scoped-chat:turn-ended": CustomEvent<ChatPlace & { workflowId: string; status: string }>;
  "scoped-chat:tool-finished": CustomEvent<
    ChatPlace & { toolCallId: string; name: string; state: string; input: unknown; output: unknown }
  >;
  /** Changes to the site's data were saved, or undone. */
  "scoped-chat:data-changed": CustomEvent<
    ChatPlace & {
      toolCallId: string;
      changes: { table: string; action: "change" | "add" | "delete"; id: string | number }[];
      undone: boolean;
    }
  >;
  /** Cancel it to follow the link yourself. `url` is the path, with its query and fragment. */
  "scoped-chat:navigate": CustomEvent<ChatPlace & { url: string }>;
}

declare global {
  interface HTMLElementTagNameMap {
    "scoped-chat": ScopedChatElement;
    "scoped-chat-launcher": ScopedChatLauncherElement;
  }

  interface GlobalEventHandlersEventMap extends ChatEventMap {}
}
