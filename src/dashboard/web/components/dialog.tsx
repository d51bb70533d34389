import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface DialogProps {
  kind: 'drawer' | 'question';
  label: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps the keyboard inside it, and gives the focus back after. */
export function Dialog({ kind, label, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  // The content covers the whole dialog, so only a press on the backdrop lands on the element itself.
  const onPress = (event: MouseEvent) => event.target === element.current && onClose();
  return (
    <dialog ref={element} class={kind} aria-label={label} onCancel={onClose} onMouseDown={onPress}>
      <div>{children}</div>
    </dialog>
  );
}
