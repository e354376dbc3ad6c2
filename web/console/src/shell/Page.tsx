import { Menu } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { IconButton } from "../ui/controls";

export function Bar({
  title,
  beside,
  children,
}: {
  title: string;
  beside?: ReactNode;
  children?: ReactNode;
}) {
  useEffect(() => {
    document.title = `${title} · Runwire`;
  }, [title]);
  return (
    <header className="bar">
      <IconButton className="menu-button" icon={Menu} label="Menu" popoverTarget="sidebar" />
      <div className="row grow">
        <h1 className="clip">{title}</h1>
        {beside}
      </div>
      {children}
    </header>
  );
}

export function Page({
  title,
  tools,
  children,
}: {
  title: string;
  tools?: ReactNode;
  children: ReactNode;
}) {
  return (
    <main className="page">
      <Bar title={title}>{tools}</Bar>
      <div className="scroller">
        <div className="sheet stack">{children}</div>
      </div>
    </main>
  );
}
