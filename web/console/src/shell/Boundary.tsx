import { Component, type ReactNode } from "react";
import { Failure } from "../ui/controls";
import { Page } from "./Page";

/** A page that cannot be drawn leaves the others within reach. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state = { error: undefined };

  static getDerivedStateFromError = (error: unknown) => ({ error });

  override render() {
    const { error } = this.state;
    return error ? (
      <Page title="This page could not be shown">
        <Failure error={error} />
      </Page>
    ) : (
      this.props.children
    );
  }
}
